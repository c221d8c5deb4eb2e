"""A simulated mall whose truth is known."""

from footpath.simulator.simulation import Simulation, simulate

__all__ = ["Simulation", "simulate"]
