"""From events to scores and alerts. It is synchronous, and is told the time."""
