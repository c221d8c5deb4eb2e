"""This package simulates a mall whose true stays, patterns and attributes are known."""

from footpath.simulator.simulation import Simulation, simulate

__all__ = ["Simulation", "simulate"]
