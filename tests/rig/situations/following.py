"""What a running watcher has said so far."""

from rig.world import Watch, until


def state(agent):
    """`idle`, `working`, `unknown`, `stopped`, or what it waits for."""
    return agent.get("waiting_for") or agent.get("activity") or agent["status"]


class Follower(Watch):
    def fleet(self):
        """The events folded into the form of `status --json`."""
        first = self.events[0]["fleet"]
        lists = {name: {each["id"]: each for each in first[name]} for name in ("agents", "questions")}
        for event in list(self.events):
            match event["event"]:
                case "agent" | "question" as kind:
                    lists[f"{kind}s"][event[kind]["id"]] = event[kind]
                case "gone":
                    del lists["agents"][event["id"]]
                case "question-gone":
                    del lists["questions"][event["id"]]
        return {name: list(found.values()) for name, found in lists.items()}

    def trails(self):
        """Every state that each row has had, `gone` among them, with the rows in order of appearance."""
        found = {agent["id"]: [state(agent)] for agent in self.events[0]["fleet"]["agents"]}
        for event in list(self.events):
            if event["event"] in ("agent", "gone"):
                agent = event.get("agent")
                trail = found.setdefault((agent or event)["id"], [])
                now = state(agent) if agent else "gone"
                trail += [now] if trail[-1:] != [now] else []
        return [" ".join(trail) for trail in found.values()]

    def expect(self, *trails, patience=12):
        """Waits until the rows have been through exactly these states."""
        until(lambda: f"{list(trails)}, but {self.trails()}", lambda: self.trails() == list(trails), patience)

    def idle(self, terminal):
        """Waits until the terminal's row is idle, since a state that lasts an instant need not be shown."""
        key = "pid" if terminal.runtime == "pi" else "session"

        def is_idle():
            own = [agent for agent in self.fleet()["agents"] if agent.get(key) == getattr(terminal, key)]
            return list(map(state, own)) == ["idle"]

        until(lambda: f"{terminal.pid} idle in {self.fleet()}", is_idle, 12)
        return terminal

    def notices(self):
        """The kinds of notice so far, each episode once."""
        episodes = {(each["kind"], each["agent"], each["episode"]): None for each in self.of("notice")}
        return [kind for kind, *_ in episodes]
