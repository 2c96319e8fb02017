import io

import pytest
from django.core.management import call_command
from django.test import Client


@pytest.fixture
def token_for(root):
    def make(*options, user="root"):
        return call_command("dynmodel_token", user, *options, stdout=io.StringIO())

    return make


@pytest.fixture
def api_with(api_for):
    def make(token):
        api = api_for()
        api.client = Client(headers={"Authorization": f"Bearer {token}"})
        return api

    return make
