"""Fuzzes the server's parsers."""
