"""The transition parser of Alberti, Weiss, Coppola and Petrov (2015), and its linear baseline."""
