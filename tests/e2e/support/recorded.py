"""A desktop's current episode, and its recording."""


class Recorded:
    def __init__(self, client, desktop):
        self.client = client
        self.desktop = desktop
        self.path = f"/v1/desktops/{desktop}"
        self.episode = client.record(desktop)["episode"]

    def act(self, *actions, **options):
        return self.client.ok("POST", f"{self.path}/actions", {"actions": actions, **options})

    def screenshot(self, **query):
        return self.picture(f"{self.path}/screenshot", **query)

    def picture(self, path, **query):
        return self.client.call("GET", path, **query).raise_for_status().content

    def recording(self):
        return self.client.ok("GET", f"/v1/episodes/{self.episode}")["recording"]

    def steps(self, **query):
        page = self.client.ok("GET", f"/v1/episodes/{self.episode}/steps", **query)
        return page["items"] + (self.steps(**{**query, "after": page["next"]}) if page["next"] else [])

    def stored_bytes(self):
        """The workspace's, once all its steps are written."""
        self.recording()
        return self.client.ok("GET", "/v1/limits")["used"]["storage_bytes"]
