"""The faults. Each does its harm, asserts how it is met, and returns the seconds to recover."""
