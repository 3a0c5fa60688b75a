"""The API's main flows, again on PostgreSQL."""

# ruff: noqa: F401
from tests.api.test_access import (
    test_a_mangled_key_is_only_unknown,
    test_a_revoked_key_fails_its_next_request,
    test_an_admin_creates_changes_and_revokes_a_key,
)
from tests.api.test_documents import (
    test_any_id_can_be_read_changed_and_deleted_by_its_path,
    test_deleting_a_user_erases_what_they_did,
)
from tests.api.test_events import (
    test_one_event_or_a_list_is_stored_and_a_retry_adds_nothing,
    test_ten_thousand_events_go_in_one_request,
)
from tests.api.test_scenarios import (
    admin,
    test_a_built_in_scenario_comes_back_and_a_deletion_can_be_undone,
    test_a_change_applies_at_once_on_every_worker_and_can_be_undone,
    test_an_edit_of_an_old_version_is_refused,
)
from tests.api.test_tokens import (
    buy,
    register,
    test_an_app_applies_is_approved_and_is_revoked_for_good,
    test_rotation_ends_the_old_secret_and_its_tokens_now_or_after_a_grace,
)
from tests.backends.on_postgres import root_on_postgres
