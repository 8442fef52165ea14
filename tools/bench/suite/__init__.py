"""Real models, and the means to run them on Weft and on other runtimes."""
