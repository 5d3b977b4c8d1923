"""What /metrics shows. No label comes from a client."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from lit_bwe.serving.refusals import CODES

DELAYS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.5, 2, 10)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.active = Gauge("lit_bwe_active_calls", "Open connections", registry=registry)
        self.calls = Counter("lit_bwe_calls", "Calls that began", ["protocol"], registry=registry)
        self.audio = Counter("lit_bwe_audio_seconds", "Audio that was enhanced", registry=registry)
        self.delay = Histogram("lit_bwe_delay_seconds", "From packet to answer", buckets=DELAYS, registry=registry)
        self.refusals = Counter("lit_bwe_refusals", "Calls turned away or cut short", ["reason"], registry=registry)
        self.failures = Counter("lit_bwe_output_failures", "Failed recordings and forwards", registry=registry)
        for reason in CODES:
            self.refusals.labels(reason)
