"""As much of protobuf and of Flight's framing as the mock needs."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

COMMAND_PREFIX = b"type.googleapis.com/arrow.flight.protocol.sql."


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, value: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(value)) + value


def fields(message: bytes) -> dict[int, bytes]:
    """The last value of each field that has a length."""
    found, at = {}, 0

    def read_varint() -> int:
        nonlocal at
        at += 1
        return message[at - 1] if message[at - 1] < 128 else (message[at - 1] & 127) | read_varint() << 7

    while at < len(message):
        key, length = read_varint(), read_varint()
        if key & 7 == 2:
            found[key >> 3] = message[at : at + length]
            at += length
    return found


def pack(name: str, message: bytes) -> bytes:
    return field(1, COMMAND_PREFIX + name.encode()) + field(2, message)


def unpack(packed: bytes) -> tuple[str, dict[int, bytes]]:
    parts = fields(packed)
    return parts[1].removeprefix(COMMAND_PREFIX).decode(), fields(parts.get(2, b""))


def to_flight_data(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    def messages(written: list[pa.RecordBatch]) -> list[pa.Message]:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, schema) as writer:
            for batch in written:
                writer.write_batch(batch)
        return list(pa.ipc.MessageReader.open_stream(sink.getvalue()))

    yield field(2, messages([])[0].metadata.to_pybytes())
    for batch in batches:
        for message in messages([batch])[1:]:
            yield field(2, message.metadata.to_pybytes()) + field(1000, message.body.to_pybytes())


def from_flight_data(messages: list[dict[int, bytes]]) -> pa.Table:
    stream = b""
    for message in messages:
        header = message[2] + bytes(-len(message[2]) % 8)
        stream += b"\xff" * 4 + len(header).to_bytes(4, "little") + header + message.get(1000, b"")
    return pa.ipc.open_stream(stream).read_all()
