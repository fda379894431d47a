"""Exits with an error unless the server on this port is ready."""

import sys
from http.client import HTTPConnection

connection = HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=20)
connection.request("GET", "/health")
sys.exit(connection.getresponse().status != 200)
