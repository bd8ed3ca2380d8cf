def test_a_keys_windows_are_set_together_and_shown_shortest_first(kuiper, cli_of, acme):
    kuiper("budget set agent --monthly 150 --daily '$10' --hourly 4")
    acme.key.spend("3.42")
    kuiper(f"budgets set {acme.key.token} --hourly none --weekly 50 --timezone Asia/Tokyo")
    kuiper("budgets set agent --daily 1 --minute 100000001", 1)
    assert cli_of(acme.key)(f"budget status {acme.key.token}").stdout.splitlines() == [
        f"KEY: {acme.key.key_id}",
        "daily spent=$3.42 limit=$10.00 (34%)",
        "weekly spent=$3.42 limit=$50.00 (6%)",
        "monthly spent=$3.42 limit=$150.00 (2%)",
    ]
    budgets = kuiper.json("budgets status agent")["data"]
    assert [budget["timezone"] for budget in budgets] == ["UTC", "Asia/Tokyo", "UTC"]
    changed = kuiper.json(f"budgets set {budgets[0]['id']} --extra 2 --timezone Europe/Paris")
    assert (changed["extra"], changed["timezone"]) == ("2.00", "Europe/Paris")
    for mixed in ("agent --limit 1", "agent --daily 1 --extra 1", f"{changed['id']} --daily 1"):
        assert "Say what to change" in kuiper(f"budgets set {mixed}", 2).stderr


def test_a_limit_of_zero_on_a_tag_or_a_window_refuses_a_quick_action(kuiper, acme):
    for command in (
        "create --scope client --client 'Claude Code' --limit 0 --period Daily",
        "create --scope server --server github --limit 0",
        "create --scope tool --tool github__search --limit 0",
        "set agent --daily 0",
    ):
        kuiper(f"budgets {command}")
        tags = {"client": "claude-code", "server": "github", "tool": "search"}
        refusal = acme.key.create("/v1/calls", 402, meter="quick_action", **tags)
        assert "exceeded" in kuiper("limits", 1).stdout
        assert kuiper("budgets status agent").stdout.endswith("(100%)\n") == command.startswith("set")
        kuiper(f"budgets rm {refusal['budget']['id']}")
    assert kuiper.json("limits") == {"configured": False, "entries": []}


def test_a_member_sees_no_amount(cli_of, acme):
    acme.budget("213.57")
    acme.budget("213.57", "key", target=acme.key.key_id)
    acme.key.spend("187.31", client="bot")
    member, key = cli_of(acme.member), acme.key.key_id
    for command, status in (
        ("limits", 0),
        (f"budgets status {key}", 0),
        ("usage --client bot --group-by meter", 0),
        ("rate-limits", 0),
        (f"budgets set {key} --monthly 1", 1),
    ):
        printed = member(command, status).output + member(f"{command} --json", status).output
        assert "213.57" not in printed
        assert "187.31" not in printed


def test_an_owner_creates_lists_changes_and_deletes_a_rate_limit(kuiper, acme):
    made = kuiper.json("rate-limits create --scope key --key agent --calls-per-minute 1,200 --burst 1")
    acme.key.spend("1")
    acme.key.spend("1", 429)
    assert "key agent 1,200 1 0 exceeded" in " ".join(kuiper("rate-limits").stdout.split())
    assert "1,200 a minute, burst 1" in kuiper("limits").stdout
    assert kuiper.json(f"rate-limits set {made['id']} --calls-per-minute 60")["burst"] == 1
    assert kuiper.json(f"rate-limits set {made['id']} --burst default")["burst"] == 10
    kuiper(f"rate-limits rm {made['id']}")
    assert acme.owner.list("/v1/rate-limits") == []


def test_usage_is_filtered_by_tag_and_meter(kuiper, acme):
    acme.key.spend("1", client="bot", server="github", tool="search")
    acme.key.spend("2", server="github")
    totals = {
        "client bot": "1.00",
        "server github": "3.00",
        "tool github__search": "1.00",
        "meter proxy": "0.00",
    }
    assert {flag: kuiper.json(f"usage --{flag}")["total"] for flag in totals} == totals
