"""Simulated hosts that mirror a real fleet. docs/twin.md is the manual."""
