"""The Python interface: functions that return their results, which the commands call too."""
