"""The Python interface: a module for each command, which the command line calls too."""
