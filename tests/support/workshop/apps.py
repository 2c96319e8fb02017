import json
import os
from importlib import import_module

from django.apps import AppConfig


class WorkshopConfig(AppConfig):
    name = "tests.support.workshop"

    def ready(self):
        """WORKSHOP_CONSTANTS gives the product's constants other values, so that a test needs no stopwatch."""
        for path, value in json.loads(os.environ.get("WORKSHOP_CONSTANTS", "{}")).items():
            module, _, name = path.rpartition(".")
            assert hasattr(import_module(module), name), path
            setattr(import_module(module), name, value)
        if moment := os.environ.get("WORKSHOP_HALTS"):
            import_module(f"{self.name}.halts").halt_at(moment)
        if os.environ.get("WORKSHOP_CENSUS"):
            import_module(f"{self.name}.census").install()
