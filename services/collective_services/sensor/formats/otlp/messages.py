"""An OTLP request, as far as it is read, with the same fields from protobuf as from JSON.

Resources, scopes and attributes stay encoded. They are the same in each export, so they serve as
keys of caches, and `wire` decodes only those that are new.
"""

from typing import Annotated, Generic, TypeAlias, TypeVar

from msgspec import Meta, Raw, Struct, field

from collective_services.sensor.formats.protobuf import message_classes

KINDS = ("gauge", "sum", "histogram", "exponential_histogram", "summary")

_TIMES = "start_time_unix_nano=2:fixed64 time_unix_nano=3:fixed64"
_TOTALS = f"{_TIMES} count=4:fixed64 sum=5:double@has_sum"
_TEMPORALITY = "aggregation_temporality=2:int32"
ProtobufRequest = message_classes(
    {
        "Request": "resource_metrics=1:[ResourceMetrics]",
        "ResourceMetrics": "resource=1:bytes scope_metrics=2:[ScopeMetrics]",
        "ScopeMetrics": "scope=1:bytes metrics=2:[Metric]",
        "Metric": """name=1:string unit=3:string gauge=5:Gauge@data sum=7:Sum@data
            histogram=9:Histogram@data exponential_histogram=10:Exponential@data
            summary=11:Summary@data""",
        "Gauge": "data_points=1:[NumberPoint]",
        "Sum": f"data_points=1:[NumberPoint] {_TEMPORALITY} is_monotonic=3:bool",
        "Histogram": f"data_points=1:[HistogramPoint] {_TEMPORALITY}",
        "Exponential": f"data_points=1:[ExponentialPoint] {_TEMPORALITY}",
        "Summary": "data_points=1:[SummaryPoint]",
        "NumberPoint": f"""{_TIMES} as_double=4:double@value as_int=6:sfixed64@value
            attributes=7:[bytes] flags=8:uint32""",
        "HistogramPoint": f"""{_TOTALS} bucket_counts=6:[fixed64] explicit_bounds=7:[double]
            attributes=9:[bytes] flags=10:uint32""",
        "ExponentialPoint": f"""attributes=1:[bytes] {_TOTALS} scale=6:sint32 zero_count=7:fixed64
            positive=8:Buckets flags=10:uint32""",
        "Buckets": "offset=1:sint32 bucket_counts=2:[uint64]",
        "SummaryPoint": f"{_TOTALS} attributes=7:[bytes] flags=8:uint32",
    }
)["Request"]

_Count: TypeAlias = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_Long: TypeAlias = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_Int: TypeAlias = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]
_UNREAD, _EMPTY = Raw(), Raw(b"{}")


class _Message(Struct, rename="camel", forbid_unknown_fields=True, gc=False):
    def HasField(self, name: str) -> bool:
        return getattr(self, name) is not None


class _Point(_Message):
    attributes: list[Raw] = []
    start_time_unix_nano: _Count = 0
    time_unix_nano: _Count = 0
    flags: Annotated[int, Meta(ge=0, le=2**32 - 1)] = 0
    exemplars: Raw = _UNREAD


class _NumberPoint(_Point):
    as_double: float | None = None
    as_int: _Long | None = None

    def __post_init__(self) -> None:
        if self.as_int is not None and self.as_double is not None:
            raise ValueError("a point has one value")


class _Buckets(_Message):
    offset: _Int = 0
    bucket_counts: tuple[_Count, ...] = ()


class _DistributionPoint(_Point):
    """Of a histogram of either kind, or of a summary."""

    count: _Count = 0
    sum: float | None = None
    bucket_counts: tuple[_Count, ...] = ()
    explicit_bounds: tuple[float, ...] = ()
    scale: _Int = 0
    zero_count: _Count = 0
    positive: _Buckets = field(default_factory=_Buckets)
    negative: Raw = _UNREAD
    zero_threshold: Raw = _UNREAD
    quantile_values: Raw = _UNREAD
    min: Raw = _UNREAD
    max: Raw = _UNREAD


_P = TypeVar("_P")


class _Data(_Message, Generic[_P]):
    data_points: list[_P] = []
    aggregation_temporality: _Int = 0
    is_monotonic: bool = False


class _Metric(_Message):
    name: str = ""
    unit: str = ""
    gauge: _Data[_NumberPoint] | None = None
    sum: _Data[_NumberPoint] | None = None
    histogram: _Data[_DistributionPoint] | None = None
    exponential_histogram: _Data[_DistributionPoint] | None = None
    summary: _Data[_DistributionPoint] | None = None
    description: Raw = _UNREAD
    metadata: Raw = _UNREAD

    def __post_init__(self) -> None:
        data = self.gauge, self.sum, self.histogram, self.exponential_histogram, self.summary
        if data.count(None) < len(KINDS) - 1:
            raise ValueError("a metric has one kind of data")

    def WhichOneof(self, _: str) -> str | None:
        return next(filter(self.HasField, KINDS), None)


class _ScopeMetrics(_Message):
    scope: Raw = _EMPTY
    metrics: list[_Metric] = []
    schema_url: Raw = _UNREAD


class _ResourceMetrics(_Message):
    resource: Raw = _EMPTY
    scope_metrics: list[_ScopeMetrics] = []
    schema_url: Raw = _UNREAD


class JsonRequest(_Message):
    resource_metrics: list[_ResourceMetrics] = []
