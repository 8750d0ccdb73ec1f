"""Short runs. `soak` is the long one."""

from history import planted, soak, trial
from history.site import Fault

CUTS = {Fault.CUT_CLIENT_LINKS: 4, Fault.CUT_BROKER_LINKS: 4}
EVERY_KIND = CUTS | {Fault.RELOAD: 3, Fault.KILL_GATEWAY: 2, Fault.STOP_GATEWAY: 1, Fault.RESTART_MOSQUITTO: 2}


def test_what_is_allowed_and_acknowledged_arrives_and_nothing_that_is_refused(tmp_path):
    report = trial.run(tmp_path, seed=1, messages=8000, faults=trial.shuffled(EVERY_KIND, 1), queues=True)
    assert not report.violations, report.summary()
    assert min(report.arrived.values()) > 10 and report.logins > 60, "the run was too tame to show anything"


def test_the_same_holds_for_a_queue_over_amqp(tmp_path):
    faults = trial.shuffled(CUTS | {Fault.RELOAD: 2, Fault.KILL_GATEWAY: 3}, 2)
    report = trial.run(tmp_path, seed=2, messages=4000, faults=faults, queues="AMQP")
    assert not report.violations, report.summary()
    assert report.arrived["workers"] > 100, "the run was too tame to show anything"


def test_the_same_holds_for_two_workers_of_which_one_is_killed_at_random(tmp_path):
    faults = trial.shuffled(CUTS | {Fault.RELOAD: 3, Fault.KILL_WORKER: 3}, 3)
    report = trial.run(tmp_path, seed=3, messages=5000, faults=faults, workers=2)
    assert not report.violations, report.summary()
    assert min(report.arrived.values()) > 10 and report.logins > 40, "the run was too tame to show anything"


def test_the_broker_and_these_clients_keep_the_same_promises_without_a_gateway(tmp_path):
    """If this fails too, a failure above says nothing about the gateway."""
    report = trial.run(tmp_path, seed=1, messages=8000, faults=trial.shuffled(EVERY_KIND, 1), guarded=False)
    assert not report.violations, report.summary()


def test_bugs_planted_in_the_gateway_are_found(tmp_path):
    bugs = [planted.forget_rules, planted.acknowledge_early, planted.release_early]
    faults = trial.shuffled({Fault.CUT_CLIENT_LINKS: 12, Fault.CUT_BROKER_LINKS: 2}, 1)
    report = trial.run(tmp_path, seed=1, messages=8000, faults=faults, bugs=bugs)
    assert {"forbidden", "lost", "repeated"} <= report.kinds, report.summary()


def test_one_gateway_lives_through_the_second_half_of_a_soak():
    faults = soak.plan(200, 1, queues=True, workers=2)
    assert len(faults) == 200 and set(faults[:100]) == set(Fault)
    assert set(faults[100:]) == set(Fault) - {Fault.KILL_GATEWAY, Fault.STOP_GATEWAY, Fault.KILL_WORKER}
