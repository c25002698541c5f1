"""Databases to run SQL on. A server lives in a temporary folder, and listens only there."""

import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

USER = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # servers refuse root


@contextmanager
def sqlite():
    with closing(sqlite3.connect(":memory:")) as connection:
        yield connection, "?"


@contextmanager
def duckdb():
    settings = {"autoinstall_known_extensions": False}
    with closing(pytest.importorskip("duckdb").connect(config=settings)) as connection:
        yield connection, "?"


@contextmanager
def postgresql():
    driver = pytest.importorskip("pg8000.dbapi")
    with temporary_folder() as folder:
        data = folder / "data"
        create = ["initdb", data, "-U", "demur", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        serve = ["postgres", "-D", data, "-k", folder, "-p", "5432", "-h", "", "-F"]

        def connect():
            socket = str(folder / ".s.PGSQL.5432")
            return driver.connect("demur", database="postgres", unix_sock=socket)

        with server(folder, create, serve, connect, driver.Error) as connection:
            connection.autocommit = True
            yield connection, "%s"


@contextmanager
def mysql():
    driver = pytest.importorskip("pymysql")
    with temporary_folder() as folder:
        mysqld, socket = ["mysqld", "--no-defaults", f"--datadir={folder}/data"], f"{folder}/socket"
        serve = [*mysqld, f"--socket={socket}", "--skip-networking", "--mysqlx=OFF"]

        def connect():
            return driver.connect(user="root", unix_socket=socket, autocommit=True)

        with server(
            folder, [*mysqld, "--initialize-insecure"], serve, connect, driver.Error
        ) as own:
            own.query("CREATE DATABASE demur")
            own.select_db("demur")
            yield own, "%s"


@contextmanager
def temporary_folder():
    # Not pytest's own, which another user cannot enter, and which is too long for a socket.
    with tempfile.TemporaryDirectory() as folder:
        if USER:
            shutil.chown(folder, USER)
        yield Path(folder)


@contextmanager
def server(folder, create, serve, connect, not_ready):
    if not shutil.which(create[0]):
        pytest.fail(f"{create[0]} is not on the PATH. `make test-all` installs it.")
    subprocess.run(create, cwd=folder, user=USER, check=True)
    with subprocess.Popen(serve, cwd=folder, user=USER) as process:
        try:
            for _ in range(600):
                try:
                    connection = connect()
                    break
                except not_ready:
                    assert process.poll() is None, "the server stopped"
                    time.sleep(0.1)
            else:
                pytest.fail("The server did not start.")
            with closing(connection):
                yield connection
        finally:
            process.send_signal(signal.SIGTERM)
