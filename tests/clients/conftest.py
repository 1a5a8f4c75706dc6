"""`./dev clients` builds the packages that these tests install, then runs them."""

from contextlib import ExitStack
from functools import cache

import pytest
from deployment import Deployment
from driver import Driver
from install import INSTALLERS


@pytest.fixture(scope="session")
def get_programs(tmp_path_factory):
    """Returns a function from a language to its programs, which are installed on first use."""
    return cache(lambda language: INSTALLERS[language](tmp_path_factory.mktemp(language)))


@pytest.fixture(params=INSTALLERS)
def language(request):
    return request.param


@pytest.fixture(scope="session")
def get_deployment(tmp_path_factory):
    """Returns a function from a security mode to the server that all clients share."""
    with ExitStack() as stack:

        @cache
        def start_deployment(security):
            return stack.enter_context(Deployment(tmp_path_factory.mktemp(security), security))

        yield start_deployment


@pytest.fixture(scope="session")
def get_driver(get_programs, get_deployment):
    """Returns a function from a language and a security mode to a driver with admin settings."""
    with ExitStack() as stack:

        @cache
        def start_driver(language, security):
            driver = Driver(get_programs(language).driver, get_deployment(security).settings)
            return stack.enter_context(driver)

        yield start_driver
