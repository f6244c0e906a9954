"""Who is raised with a tutor, when, and in what words."""
