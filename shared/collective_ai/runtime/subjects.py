"""Every subject and stream name."""

from collective_ai.runtime.names import shortened, subject_of


class Subjects:
    """Attributes are whole subjects, or roots to which a `.` and more tokens are added."""

    def __init__(self, prefix: str = "") -> None:
        self.prefix = f"{prefix}." if prefix else ""
        self._stream_prefix = self.prefix.replace(".", "_")

        # Public roots, which mirror rooms.
        self.readings = self.prefix + "readings"
        self.predictions = self.prefix + "predictions"
        self.events = self.prefix + "events"
        self.gaps = self.prefix + "gaps"
        self.incidents = self.prefix + "incidents"
        self.outcomes = self.prefix + "outcomes"
        self.models = self.prefix + "models"
        self.rejects = self.prefix + "rejects"
        self.forecasts = self.prefix + "forecasts"

        self.internal = internal = self.prefix + "collective"
        # Appended to the input stream, in order with readings.
        self.input = f"{internal}.input"
        self.commands = f"{self.input}.commands"
        self.packed = f"{self.input}.packed"  # and, where there are several lanes, .<lane>
        # The sensor's probes, and padding that release 0.1 wrote. Any that is stored is skipped.
        self.filler = f"{self.input}.filler"
        self.relayed = f"{self.input}.relayed"  # .<source>.<original subject>

        # Logs between services.
        self.frames = f"{internal}.frames"  # .<partition>
        self.predicted = f"{internal}.predicted"  # .<partition>
        self.results = f"{internal}.results"  # .<the service that wrote>

        # Stored state.
        self.leases = f"{internal}.leases"  # .<service>.<shard>
        self.layout = f"{self.leases}.layout"
        self.state = f"{internal}.state"  # .<service>.<shard>
        self.history = f"{internal}.history"
        self.groupings = f"{internal}.groupings"

        # Not stored.
        self.members = f"{internal}.members"  # .<service>
        self.rpc = f"{internal}.ask"  # .<service>.<shard>.<topic>
        self.queue = f"{internal}.queue"
        self.inbox = f"{internal}.inbox"  # .<service>.…

    def stream(self, name: str) -> str:
        return self._stream_prefix + name

    @staticmethod
    def of(root: str, room: str, last: str = "") -> str:
        """The subject under `root` of a room, or of an event type or incident in it.

        The sensor refuses names that do not fit. One that comes another way is shortened.
        """
        return f"{root}.{shortened(subject_of(room, last))}"
