"""The HTTP/1.1 server: llhttp parses, uvloop moves the bytes, and a request needs no task of its own.

It imports nothing else of fairdraw's. Whoever starts a `Listener` says how to serve a request, and how to word
an `HttpRefusal`.
"""
