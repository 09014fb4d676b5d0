"""Finds the packages, which setup.cfg cannot do when the repository's root is itself the package."""

from setuptools import find_packages, setup

if __name__ == "__main__":
    setup(packages=["pgchat", *(f"pgchat.{name}" for name in find_packages())])
