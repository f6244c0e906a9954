"""Plain tables: rosters, dates, assessments, results and activity."""
