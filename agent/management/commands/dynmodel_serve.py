import sys
from argparse import ArgumentParser
from contextlib import ExitStack
from typing import Any

from channels.routing import get_default_application
from daphne.endpoints import build_endpoint_description_strings
from django.conf import settings
from django.core.management import CommandError
from django.http.request import validate_host

from agent.connected_model import language_model_settings
from agent.graph.worker import Worker
from agent.management.leaving import WorkerCommand
from agent.management.server import DrainingServer
from dynmodel.conf import get_settings
from dynmodel.management.installation import ADMIN_USERNAME, reaching_tables, set_first_password
from dynmodel.schema.collector import collect_rarely

#: A request waits this long for the GIL about a hundred times while another thread computes, as one that reads a large
#: file does. At Python's own 5 ms, that holds it up for most of a second.
_SWITCH_SECONDS = 0.001


class Command(WorkerCommand):
    help = "Serves the admin, the builder and the API, and runs agents in the same process."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="The address to listen on (default: %(default)s).")
        parser.add_argument("--port", type=int, default=8000, help="0 takes a free one (default: %(default)s).")
        parser.add_argument("--no-worker", action="store_true", help="Leave running agents to `dynmodel worker`.")

    def handle(self, *args: Any, host: str, port: int, no_worker: bool, **options: Any) -> None:
        if not 0 <= port <= 65535:
            raise CommandError(f"--port must be from 0 to 65535, and {port} is not.")
        with ExitStack() as stack:

            def start() -> None:
                # Only once the port is ours, so that a start that fails does not use up the first password.
                if not no_worker:
                    stack.enter_context(Worker())
                self._announce(host, server.listening_addresses[0][1])
                self.settle()

            endpoints = build_endpoint_description_strings(host=host, port=port)
            server = DrainingServer(get_default_application(), endpoints=endpoints, ready_callable=start, verbosity=0)
            collect_rarely()
            sys.setswitchinterval(_SWITCH_SECONDS)
            server.run()
        if server.listen_failure:
            raise CommandError(
                f"Cannot listen on {host}:{port}: {server.listen_failure}. Try another --port or --host."
            )

    def _announce(self, host: str, port: int) -> None:
        shown = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        config = get_settings()
        lines = [f"dynmodel is running at http://{shown}:{port}/"]
        with reaching_tables():
            password = set_first_password()
        if password:
            lines.append(f"Username: {ADMIN_USERNAME}")
            if config.admin_password:
                lines.append("Sign in with the value of DYNMODEL_ADMIN_PASSWORD.")
            else:
                lines += [
                    f"Password: {password}",
                    "It is shown only this once. `dynmodel changepassword admin` sets a new one.",
                ]
        model = language_model_settings().llm
        lines.append(f"Planner: {model or 'commands (connect a language model in the builder, or set DYNMODEL_LLM)'}")
        if not validate_host(f"[{host}]" if ":" in host else host, settings.ALLOWED_HOSTS):
            lines.append(
                f"Only requests for {', '.join(settings.ALLOWED_HOSTS)} are answered. DYNMODEL_ALLOWED_HOSTS adds more."
            )
        self.stdout.write("\n".join(lines))
        self.stdout.flush()
