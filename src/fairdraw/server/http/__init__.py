"""The HTTP/1.1 server: llhttp parses, uvloop moves the bytes, and a request needs no task of its own."""
