"""The parts of `Tracker`: what to search for, which instance is which, and steady poses."""
