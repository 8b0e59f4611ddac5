"""Runs the code in docs/orms.md with Debian's and the latest releases of each tool."""

import itertools
import json
import re
import shlex
from contextlib import closing

import pytest
from hosts import create_venv, find_package, run_command
from support import LIBRARY, ROOT, build_series_sql, compile_code_block_pattern, connect

PAGE = (ROOT / "docs/orms.md").read_text()
# Each Python block starts with a comment that gives its file's path.
RECIPE_FILES = {
    block.splitlines()[0].removeprefix("# "): block
    for block in compile_code_block_pattern("python").findall(PAGE)
}
CREATE_INDEX = "CREATE VIRTUAL TABLE logs_ix USING bloom_index(logs, {})"
DROP_INDEX = "DROP TABLE logs_ix"
ROW_COUNT = 3000


@pytest.fixture(scope="module", params=["debian", "latest"])
def python(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp(request.param)
    wheel = find_package("*-py3-none-linux_*.whl")
    if request.param == "debian":
        return create_venv(directory, wheel)
    packages = ["python", "pip", "django", "sqlalchemy", "alembic", "sqlite-utils"]
    run_command(
        directory, "micromamba", "create", "-qy", "-p", "./env", "-c", "conda-forge", *packages
    )
    run_command(directory, "env/bin/pip", "install", "--no-index", wheel)
    return directory / "env/bin/python"


class Project:
    """An application in `directory`, with the database app.db."""

    # A program that sets `results` to the rows of the recipe's two queries, and appends the SQL
    # that it executes, with its parameters expanded, to `statements`.
    query_program: str

    def __init__(self, python, directory, index_options):
        self.python = python
        self.directory = directory
        self.index_options = index_options
        self.id_column = "trace_id"

    def run_python(self, *arguments):
        # -B: a cached module can be stale if its source is edited twice within a second.
        return run_command(self.directory, self.python, "-B", *arguments)

    def write_file(self, name, text):
        (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
        (self.directory / name).write_text(text)

    def write_recipe_files(self, *names):
        for name in names:
            self.write_file(name, RECIPE_FILES[name].replace("WORDS", "WORDS" + self.index_options))

    def replace_text(self, name, old_text, new_text):
        text = (self.directory / name).read_text()
        assert old_text in text
        self.write_file(name, text.replace(old_text, new_text))

    def build_index_sql(self, columns):
        return CREATE_INDEX.format(columns + self.index_options)

    def execute_sql(self, sql):
        db = connect(self.directory / "app.db")
        db.row_factory = lambda cursor, row: {c[0]: v for c, v in zip(cursor.description, row)}
        try:
            return db.execute(sql).fetchall()
        finally:
            db.close()

    def insert_rows(self):
        self.execute_sql(
            "INSERT INTO logs(id, trace_id, message) SELECT i, printf('%04x', i),"
            f" iif(i % 1000 = 7, 'read timeout', 'ok ' || i) FROM {build_series_sql(1, ROW_COUNT)}"
        )

    def assert_queries_use_filters(self, *other_columns):
        """Checks the recipe's queries against the table, which must also have `other_columns`."""
        [row] = self.execute_sql("SELECT bloom_status('logs_ix') AS status")
        status = json.loads(row["status"])
        assert (status["scans"], status["covered"], status["waiting"]) == (None, ROW_COUNT, 0)

        # Modifies an indexed row, to check that the migration left working triggers.
        self.execute_sql(
            "UPDATE logs SET message = 'write timeout' WHERE id ="
            " (SELECT min(id) FROM logs WHERE message LIKE 'ok %')"
        )
        program = f"import json\nstatements = []\n{self.query_program}\n"
        output = self.run_python("-c", program + "print(json.dumps([results, statements]))")
        results, statements = json.loads(output)
        conditions = f"{self.id_column} = '07be'", "message LIKE '%timeout'"
        for rows, condition in zip(results, conditions, strict=True):
            expected_rows = self.execute_sql(f"SELECT * FROM logs WHERE {condition} ORDER BY id")
            assert sorted(rows, key=lambda row: row["id"]) == expected_rows
            assert set(rows[0]) == {"id", self.id_column, "message", *other_columns}
        queries = [sql for sql in statements if re.match(r'(?is)select.*from ["[]?logs_ix\b', sql)]
        assert len(queries) == 2
        for sql in queries:
            assert "filters on" in self.execute_sql("EXPLAIN QUERY PLAN " + sql)[0]["detail"], sql

    def assert_index_is_dropped(self):
        assert self.execute_sql("SELECT name FROM sqlite_schema WHERE name GLOB 'logs_ix*'") == []


class DjangoProject(Project):
    query_program = """
import django, os
os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
django.setup()
from django.db import connection
from logs.queries import by_phrase, by_trace_id
assert "filters on" in by_phrase.explain()
connection.connection.set_trace_callback(statements.append)
results = [list(query.values()) for query in (by_trace_id, by_phrase)]
"""
    settings = """
SECRET_KEY = "test"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "app.db"}}
INSTALLED_APPS = ["logs"]
"""

    def run_admin(self, *arguments):
        return self.run_python("-m", "django", *arguments, "--settings=settings")

    def create_schema(self):
        self.write_file("settings.py", self.settings + RECIPE_FILES["settings.py"])
        self.write_file("logs/__init__.py", "")
        self.write_recipe_files("logs/models.py", "logs/queries.py")
        self.run_admin("makemigrations", "logs")
        self.run_admin("migrate")
        self.insert_rows()
        self.write_recipe_files("logs/migrations/0002_index.py")
        self.run_admin("migrate")

    def apply_migration(self, *operations):
        previous = max(path.stem for path in self.directory.glob("logs/migrations/0*.py"))
        self.write_file(
            f"logs/migrations/{int(previous[:4]) + 1:04}_change.py",
            "from django.db.migrations import *\n"
            "from django.db.models import IntegerField\n"
            "class Migration(Migration):\n"
            f"    dependencies = [('logs', {previous!r})]\n"
            f"    operations = [{', '.join(operations)}]\n",
        )
        self.run_admin("migrate")

    def apply_generated_migration(self):
        self.run_admin("makemigrations", "--no-input")
        self.run_admin("migrate")


class AlembicProject(Project):
    query_program = """
from models import Log, engine
from queries import by_phrase, by_trace_id
from sqlalchemy.orm import Session
with Session(engine) as session:
    session.connection().connection.set_trace_callback(statements.append)
    results = [
        [{c.name: getattr(log, c.name) for c in Log.__table__.c} for log in session.scalars(query)]
        for query in (by_trace_id, by_phrase)
    ]
"""

    def run_alembic(self, *arguments):
        return self.run_python("-m", "alembic", *arguments)

    def create_schema(self):
        self.run_alembic("init", "migrations")
        self.write_recipe_files("models.py", "queries.py", "migrations/env.py")
        self.apply_generated_migration("initial")
        self.insert_rows()
        self.write_recipe_files("migrations/versions/index.py")
        self.run_alembic("upgrade", "head")
        self.revision = "index"

    def apply_migration(self, revision, *lines):
        self.write_file(
            f"migrations/versions/{revision}.py",
            "from alembic import op\n"
            f"revision, down_revision = {revision!r}, {self.revision!r}\n"
            "def upgrade():\n" + "".join(f"    {line}\n" for line in lines),
        )
        self.run_alembic("upgrade", "head")
        self.revision = revision

    def apply_generated_migration(self, revision):
        self.run_alembic("revision", "--autogenerate", "--rev-id", revision)
        self.run_alembic("upgrade", "head")
        self.revision = revision

    def assert_autogenerate_proposes_no_change(self):
        self.run_alembic("revision", "--autogenerate", "--rev-id", "proposal")
        [script] = self.directory.glob("migrations/versions/proposal*.py")
        assert not re.search(r"\b(batch_)?op\.", script.read_text()), script.read_text()
        script.unlink()


class SqliteUtilsProject(Project):
    query_program = """
from search import by_phrase, by_trace_id, db
db.conn.set_trace_callback(statements.append)
results = [list(by_trace_id), list(by_phrase)]
"""

    def run_sqlite_utils(self, *arguments):
        version = re.findall(r"\d+", self.run_python("-m", "sqlite_utils", "--version"))
        has_plugins = tuple(map(int, version)) >= (3, 34)
        options = [] if has_plugins else ["--load-extension", LIBRARY]
        return self.run_python("-m", "sqlite_utils", *arguments, *options)

    def create_schema(self):
        columns = "id integer trace_id text message text".split()
        self.run_sqlite_utils("create-table", "app.db", "logs", *columns, "--pk=id")
        self.insert_rows()
        self.write_recipe_files("search.py")
        self.run_python("search.py")

    def execute_query(self, sql):
        self.run_sqlite_utils("query", "app.db", sql)


@pytest.fixture(params=["", ", refresh=auto"], ids=["manual", "auto"])
def create_project(request, python, tmp_path):
    def create_with_index(project_class):
        project = project_class(python, tmp_path, request.param)
        project.create_schema()
        project.assert_queries_use_filters()
        return project

    return create_with_index


def test_django_migrations(create_project):
    project = create_project(DjangoProject)
    project.run_admin("makemigrations", "--check")

    message_field = "    message = models.TextField()\n"
    level_field = "    level = models.IntegerField(default=3)\n"
    project.replace_text("logs/models.py", message_field, message_field + level_field)
    project.apply_generated_migration()
    project.assert_queries_use_filters("level")

    project.replace_text("logs/models.py", "level", "severity")
    project.apply_migration("RenameField('log', 'level', 'severity')")
    project.assert_queries_use_filters("severity")

    project.replace_text("logs/models.py", level_field.replace("level", "severity"), "")
    project.apply_generated_migration()
    project.assert_queries_use_filters()

    def replace_index(operation, old_columns, new_columns):
        project.apply_migration(
            f"RunSQL({DROP_INDEX!r}, {project.build_index_sql(old_columns)!r})",
            operation,
            f"RunSQL({project.build_index_sql(new_columns)!r}, {DROP_INDEX!r})",
        )

    project.id_column = "span_id"
    project.replace_text("logs/models.py", "trace_id", "span_id")
    project.replace_text("logs/queries.py", "(trace_id", "(span_id")
    columns = "span_id, message WORDS"
    replace_index("RenameField('log', 'trace_id', 'span_id')", "trace_id, message WORDS", columns)
    project.assert_queries_use_filters()

    project.replace_text("logs/models.py", message_field, message_field + level_field)
    add_level = "AddField('log', 'level', IntegerField(default=3))"
    replace_index(add_level, columns, columns + ", level")
    project.assert_queries_use_filters("level")

    project.replace_text("logs/models.py", level_field, "")
    replace_index("RemoveField('log', 'level')", columns + ", level", columns)
    project.assert_queries_use_filters()
    project.run_admin("makemigrations", "--check")

    project.run_admin("flush", "--no-input")
    assert project.execute_sql("SELECT * FROM logs_ix") == []
    project.run_admin("migrate", "logs", "0001")
    project.assert_index_is_dropped()


def test_alembic_migrations(create_project):
    project = create_project(AlembicProject)
    project.assert_autogenerate_proposes_no_change()
    project.run_alembic("downgrade", "initial")
    project.assert_index_is_dropped()
    project.run_alembic("upgrade", "head")

    message_column = "    message = Column(Text)\n"
    level_columns = "    level = Column(Integer)\n    host = Column(Text)\n"
    project.replace_text("models.py", message_column, message_column + level_columns)
    project.apply_generated_migration("add_columns")
    project.assert_queries_use_filters("level", "host")

    begin_batch = "with op.batch_alter_table('logs') as batch:"
    project.replace_text("models.py", "level", "severity")
    project.apply_migration(
        "rename_column", begin_batch, "    batch.alter_column('level', new_column_name='severity')"
    )
    project.assert_queries_use_filters("severity", "host")

    project.replace_text("models.py", "    severity = Column(Integer)\n", "")
    project.apply_generated_migration("drop_column")
    project.assert_queries_use_filters("host")
    project.assert_autogenerate_proposes_no_change()

    def replace_index(revision, operation, columns):
        project.apply_migration(
            revision,
            f"op.execute({DROP_INDEX!r})",
            begin_batch,
            f"    batch.{operation}",
            f"op.execute({project.build_index_sql(columns)!r})",
        )

    project.id_column = "span_id"
    project.replace_text("models.py", "trace_id", "span_id")
    project.replace_text("queries.py", ".trace_id", ".span_id")
    rename = "alter_column('trace_id', new_column_name='span_id')"
    replace_index("rename_indexed_column", rename, "span_id, host, message WORDS")
    project.assert_queries_use_filters("host")

    project.replace_text("models.py", "    host = Column(Text)\n", "")
    replace_index("drop_indexed_column", "drop_column('host')", "span_id, message WORDS")
    project.assert_queries_use_filters()
    project.assert_autogenerate_proposes_no_change()


# Each needle is also inserted as a message, alone and between other characters.
INDEXED_NEEDLES = ["10.0.0.", "IMEOU", "100% full", "user_name", "C:\\logs\\", "it's %s", "日本"]
OTHER_NEEDLES = ["", "%", "_", "\\", "\\%", "\\_", "%%", "a%c", "a_c", "é", "É", "a\nb", "[a]*"]
# "100 is full", "user-name" and "abc" match a needle only if its % or _ is a wildcard.
OTHER_MESSAGES = ["100 is full", "user-name", "abc", "C:logs", "True", "1e+20"]

DJANGO_SUBSTRING_PROGRAM = """
import django, os
os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
django.setup()
from django.db.models import Exists, F, OuterRef, Subquery, Value
from django.db.models.functions import Lower, NullIf
from logs.models import IndexedLog, Log

def get_ids(query):
    return sorted(query.values_list("id", flat=True))

needles = INDEXED_NEEDLES + OTHER_NEEDLES
subquery = Subquery(Log.objects.filter(message="user_name").values("message")[:1])
expressions = [F("trace_id"), F("id") + 1, Lower("trace_id"), NullIf("trace_id", Value("%"))]
for needle in [*needles, *map(Value, needles), *expressions, subquery, True, 1e20, 100]:
    for method in "filter", "exclude":
        actual = getattr(IndexedLog.objects, method)(message__bloom_substring=needle)
        expected = getattr(Log.objects, method)(message__contains=needle)
        assert get_ids(actual) == get_ids(expected), (method, needle)
for needle in [*INDEXED_NEEDLES, *map(Value, INDEXED_NEEDLES), subquery]:
    query = IndexedLog.objects.filter(message__bloom_substring=needle)
    assert get_ids(query) and "filters on" in query.explain(), needle
    assert "filters on" not in IndexedLog.objects.filter(message__contains=needle).explain()

outer = Log.objects.filter(id__gt=ROW_COUNT)
actual = outer.filter(
    Exists(IndexedLog.objects.filter(message__bloom_substring=OuterRef("trace_id")))
)
expected = outer.filter(Exists(Log.objects.filter(message__contains=OuterRef("trace_id"))))
assert get_ids(actual) == get_ids(expected) and "filters on" in actual.explain()
"""

SQLALCHEMY_SUBSTRING_PROGRAM = """
from models import IndexedLog, Log, engine
from sqlalchemy import select

def run_query(model, needle, autoescape_values):
    conditions = [model.message.contains(needle, autoescape=value) for value in autoescape_values]
    statements = []
    with engine.connect() as connection:
        connection.connection.set_trace_callback(statements.append)
        ids = sorted(connection.execute(select(model.id).where(*conditions)).scalars())
        sql = next(sql for sql in statements if " LIKE " in sql)
        plan = connection.connection.execute("EXPLAIN QUERY PLAN " + sql).fetchall()
    return ids, "filters on" in str(plan)

for needle in INDEXED_NEEDLES:
    wildcard_ids, literal_ids = (run_query(Log, needle, [value])[0] for value in (False, True))
    assert literal_ids, needle
    assert run_query(IndexedLog, needle, [False]) == (wildcard_ids, True), needle
    assert run_query(IndexedLog, needle, [True]) == (literal_ids, False), needle
    assert run_query(IndexedLog, needle, [False, True]) == (literal_ids, True), needle
"""


@pytest.mark.parametrize(
    "project_class, program",
    [(DjangoProject, DJANGO_SUBSTRING_PROGRAM), (AlembicProject, SQLALCHEMY_SUBSTRING_PROGRAM)],
    ids=["django", "sqlalchemy"],
)
def test_substring_search(project_class, program, python, tmp_path):
    project = project_class(python, tmp_path, "")
    project.create_schema()
    project.execute_sql(DROP_INDEX)
    needles = INDEXED_NEEDLES + OTHER_NEEDLES
    messages = needles + [f"<{needle}>" for needle in needles] + OTHER_MESSAGES
    with closing(connect(tmp_path / "app.db")) as db, db:
        db.executemany(
            "INSERT INTO logs(trace_id, message) VALUES (?, ?)",
            itertools.product(["%", "a_c", "\\", "user_name", "absent"], messages),
        )
    project.execute_sql(project.build_index_sql("trace_id, message SUBSTRINGS"))
    project.run_python("-c", f"{INDEXED_NEEDLES=}\n{OTHER_NEEDLES=}\n{ROW_COUNT=}\n{program}")


def test_sqlite_utils_migrations(create_project):
    project = create_project(SqliteUtilsProject)
    for column in "level", "host":
        project.run_sqlite_utils("add-column", "app.db", "logs", column, "text")
    project.execute_query("SELECT bloom_refresh()")
    project.assert_queries_use_filters("level", "host")

    [commands] = compile_code_block_pattern("sh").findall(PAGE)
    for command in commands.splitlines():
        project.run_sqlite_utils(*shlex.split(command)[1:])
    project.assert_queries_use_filters("severity", "host")

    project.run_sqlite_utils("transform", "app.db", "logs", "--drop", "severity")
    project.execute_query("SELECT bloom_refresh()")
    project.assert_queries_use_filters("host")

    def replace_index(transform_options, columns):
        project.execute_query(DROP_INDEX)
        project.run_sqlite_utils("transform", "app.db", "logs", *transform_options)
        project.execute_query(project.build_index_sql(columns))

    project.id_column = "span_id"
    project.replace_text("search.py", '"trace_id', '"span_id')
    replace_index(["--rename", "trace_id", "span_id"], "span_id, host, message WORDS")
    project.assert_queries_use_filters("host")

    replace_index(["--drop", "host"], "span_id, message WORDS")
    project.assert_queries_use_filters()


def test_the_package_imports_no_framework(python, tmp_path):
    program = "import sys, sqlite_bloom; print(*sys.modules)"
    modules = run_command(tmp_path, python, "-c", program).split()
    assert not {"django", "sqlalchemy", "sqlite_utils"} & set(modules)
