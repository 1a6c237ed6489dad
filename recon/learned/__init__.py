"""The learned prior: a small recurrent network, held to the readings by a Gaussian-process step."""
