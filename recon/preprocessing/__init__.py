"""From raw readings to the problem that a solver is given: level, drift, noise, spikes and stray light."""
