"""Moodle's log and participants. Its feed is xAPI, and its gradebook is among the gradebooks."""
