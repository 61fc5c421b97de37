from backends import backend, location, sqlite_url  # noqa: F401
from servers import cluster_url, postgres_url, redis_url  # noqa: F401
