import re

from tests.ops.files import MONITORING, ROOT, RULES, read_yaml

ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}


def test_prometheus_accepts_the_configuration_and_its_rules(promtool):
    assert "1 rule files found" in promtool("check", "config", MONITORING / "prometheus.yml")


def test_alerts_fire_when_they_should_and_only_then(promtool):
    assert "SUCCESS" in promtool("test", "rules", MONITORING / "rules_test.yml")


def test_each_alert_is_tested_both_firing_and_silent():
    tests = read_yaml(MONITORING / "rules_test.yml")["tests"]
    seen = {
        (check["alertname"], "exp_alerts" in check) for test in tests for check in test["alert_rule_test"]
    }
    assert seen == {(name, firing) for name in ALERTS for firing in (True, False)}


def test_each_alert_links_to_its_entry_in_the_runbook():
    runbook = (ROOT / "docs/runbook.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^### (\w+)$", runbook, re.MULTILINE)) == ALERTS.keys()
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"
