import time

from agent.graph import Topology

NODES = 8

topology = Topology()
chain = topology.new_agent("chain")


def add_link(number):
    following = [f"add{number + 1}"] if number + 1 < NODES else []

    @chain.node(f"add{number}", to=following)
    def add(node, total):
        if following:
            node.emit(following[0], total + 1)
        else:
            node.result(total + 1)


for each in range(NODES):
    add_link(each)


@topology.new_agent("clock").node("tell", to=["tell"])
def tell(node):
    """Streams the time whenever it is answered."""
    node.get_human_input("Now?")
    node.stream_chunk(time.time())
    node.emit("tell")


@topology.new_agent("instant").node("echo")
def echo(node, text):
    node.result(text)
