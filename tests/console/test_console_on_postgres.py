"""The console's main flows, again on PostgreSQL."""

# ruff: noqa: F401
from tests.backends.on_postgres import root_on_postgres
from tests.console.test_guards import (
    sign_in,
    test_a_link_works_once_for_its_own_purpose_and_expires,
    test_every_page_of_an_empty_project_opens,
    test_signing_out_ends_the_session_on_the_server,
)
from tests.console.test_history import (
    test_counts_outlive_a_restart_and_each_event_is_counted_once,
    test_paging_finds_every_event_and_user_once_however_short_each_scan,
)
from tests.console.test_jobs import (
    admin,
    test_a_file_is_uploaded_and_imported_over_http_and_then_deleted,
)
