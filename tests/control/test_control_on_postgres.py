"""Formats, merges and erasure, again on PostgreSQL."""

# ruff: noqa: F401
from tests.backends.on_postgres import root_on_postgres
from tests.control.test_database import (
    database,
    test_a_failed_step_undoes_the_tables_made_before_it,
    test_each_subject_has_its_own_version,
    test_workers_that_start_together_apply_each_step_once,
)
from tests.control.test_erasure import (
    test_a_merge_cannot_move_chain_or_loop,
    test_a_user_who_comes_back_before_the_purge_keeps_their_new_data,
    test_a_worker_that_missed_the_deletion_forgets_the_user_and_never_writes_them_back,
    test_among_people_a_block_outlives_the_erasure_of_the_one_blocked,
    test_an_export_covers_the_guests_lists_and_what_was_served,
    test_erasing_a_guest_takes_their_history_out_of_the_account,
)
