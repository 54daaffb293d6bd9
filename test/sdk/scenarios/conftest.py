"""Gives each scenario that takes "sdk" every chosen SDK in turn, connected over TLS with all rights."""

import pytest
from bus import Certificate, Database, Gateway
from drivers import COMMANDS, Driver


def pytest_addoption(parser):
    parser.addoption("--language", action="append", choices=list(COMMANDS))


def pytest_configure(config):
    config.addinivalue_line("markers", "only(*sdks): the other SDKs do not have the feature")


def chosen_sdks(config):
    return config.getoption("language") or list(COMMANDS)


def pytest_generate_tests(metafunc):
    if "sdk" in metafunc.fixturenames:
        only = metafunc.definition.get_closest_marker("only")
        names = [name for name in chosen_sdks(metafunc.config) if not only or name in only.args]
        metafunc.parametrize("sdk", names, indirect=True)
    if "origin" in metafunc.fixturenames:
        metafunc.parametrize("origin", ["sql", *chosen_sdks(metafunc.config)])


@pytest.fixture(scope="session")
def db():
    return Database()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="session")
def gateway(db, certificate):
    started = Gateway(db, certificate)
    yield started
    started.stop()


@pytest.fixture(scope="session")
def drivers():
    """The drivers by name.  They outlast a scenario, since Java is slow to start."""
    started = {}
    yield started
    for driver in started.values():
        driver.stop()


@pytest.fixture
def connect(db, gateway, certificate, drivers):
    """A function that gives an SDK a new client, in place of any that it has, until the scenario ends."""
    connected = set()

    def connect_sdk(name, connection_string=None, websockets=False, retries=0, **options):
        if name in connected:
            drivers[name].disconnect()
        if name not in drivers or not drivers[name].is_running():
            drivers[name] = Driver(name, certificate)
        connection_string = connection_string or db.connection_string("manage")
        drivers[name].connect(connection_string=connection_string, websockets=websockets, retries=retries, **options)
        connected.add(name)
        return drivers[name]

    yield connect_sdk
    for name in connected:
        if drivers[name].is_running():
            drivers[name].disconnect()


@pytest.fixture
def sdk(request, connect):
    return connect(request.param)
