"""Servers and helpers that the tests share. Everything listens on loopback."""
