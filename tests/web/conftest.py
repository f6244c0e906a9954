from tests.web.fixtures import database, pristine, school, served

__all__ = ["database", "pristine", "school", "served"]
