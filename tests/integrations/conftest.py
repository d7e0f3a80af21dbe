import pytest
from ax.api.configs import StorageConfig
from ax.storage.sqa_store.db import create_all_tables, get_engine, init_engine_and_session_factory


@pytest.fixture
def database(location):
    """kind -> the StorageConfig of a new database. Ax has one connection for the whole process."""

    def create(kind="sqlite"):
        init_engine_and_session_factory(url=(url := location(kind)), force_init=True)
        with get_engine().begin() as connection:
            if kind == "mariadb":  # Ax's tables are too wide for strict mode, and for UTF-8.
                connection.exec_driver_sql("SET sql_mode = ''")
                connection.exec_driver_sql("ALTER DATABASE CHARACTER SET latin1")
            create_all_tables(connection)
        get_engine().dispose()
        return StorageConfig(url=url)

    return create
