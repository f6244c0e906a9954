"""Standings, cases, what tutors do about them, and the sending of alerts."""
