"""From a history and a day to what the models take. Nothing here sees past that day."""
