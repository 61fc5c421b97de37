from pages import browser, page, show  # noqa: F401
from servers import postgres_url, redis_url  # noqa: F401
