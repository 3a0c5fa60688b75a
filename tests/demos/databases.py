"""Empty databases for the sites, on the testbed's MariaDB."""

import os
from urllib.parse import urlsplit

import pymysql


def empty_database(server_url):
    """Takes the fixture of that name, and gives the new database's URL for SQLAlchemy."""
    server, name = urlsplit(server_url("mariadb")), f"site_{os.urandom(4).hex()}"
    with pymysql.connect(host=server.hostname, port=server.port, user=server.username) as connection:
        connection.query(f"CREATE DATABASE {name}")
    return f"mysql+pymysql://{server.netloc}/{name}"
