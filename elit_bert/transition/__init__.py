"""Alberti et al.'s transition parser. Its network is in gluon/transition.py."""
