from agent.graph import Topology

topology = Topology()
topology.declare_key_value_store("$$visits", str, int)
greeter = topology.new_agent("greeter")


@greeter.node("ask", to=["greet"])
def ask(node, name):
    visit = node.get_store("$$visits").update(name, lambda count: (count or 0) + 1)
    node.emit("greet", name, visit, node.get_human_input(f"How shall I greet {name}?"))


@greeter.node("greet")
def greet(node, name, visit, greeting):
    node.result(f"{greeting}, {name}, on visit {visit} of {node.get_store('$$visits').get(name)}")
