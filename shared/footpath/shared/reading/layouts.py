"""The exports of known systems: how to tell each one, and what its columns mean.

Names are compared without case or punctuation. `docs/exports.md` says how to get each export, and
what each layout was checked against.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field


def plain_name(name: str) -> str:
    """Return a column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


@dataclass(frozen=True)
class Layout:
    name: str
    # The columns that it must all have. `a|b` means either.
    marks: str
    # Each field's columns, the best first. `sensor_alias` is another name for the same sensor.
    columns: Mapping[str, str] = field(default_factory=dict)
    # Why it holds no sightings, though it may look so.
    refusal: str | None = None
    # A column, and a pattern for its cell in the rows that are not about a visitor's device.
    not_a_sighting: tuple[str, str] | None = None
    # Its devices have joined the network, so a private address is not a passing probe.
    is_of_clients: bool = True
    is_bluetooth: bool = False
    # A row's time is when its dwell ends.
    time_is_end: bool = False
    # Its dwell is the access point's own count. Its end may be when a server gave up waiting.
    trusts_dwell: bool = False
    # Its sensors are written AP:SSID.
    has_network_suffix: bool = False
    # Its last column is a list that spills into more cells.
    spills: bool = False
    # In JSON: the key of a list of parts that replace their record, and keys to rename in them.
    parts: tuple[str, Mapping[str, str]] | None = None
    # In JSON: a key and value that mark the item whose keys hold for the rest of its list.
    heading: tuple[str, str] | None = None

    def fits(self, plain_names: Collection[str]) -> bool:
        return all(
            any(plain_name(name) in plain_names for name in mark.split("|"))
            for mark in self.marks.split()
        )


_RADIUS = {
    "device": "calling_station_id",
    "sensor": "called_station_id nas_identifier nas_ip_address",
    "login": "username",
    "dwell": "acct_session_time session_time",
}
MIST_SESSIONS = Layout(
    "Juniper Mist client sessions",
    "mac ap|ap_name connect disconnect",
    {
        "device": "mac",
        "sensor": "ap_name ap",
        "sensor_alias": "ap",
        "time": "connect",
        "end": "disconnect",
        "login": "client_username username",
        "rssi": "rssi",
    },
)
# The first that fits is taken.
LAYOUTS = (
    Layout(
        "FreeRADIUS accounting table",
        "calling_station_id|username acct_start_time",
        {
            **_RADIUS,
            "time": "acct_start_time",
            "end": "acct_stop_time",
            "updated": "acct_update_time",
        },
        trusts_dwell=True,
        has_network_suffix=True,
    ),
    Layout(
        "FreeRADIUS detail log",
        "acct_status_type",
        {
            **_RADIUS,
            "sensor": f"aruba_location_id {_RADIUS['sensor']}",
            "sensor_alias": "called_station_id",
            "time": "event_timestamp timestamp logged_at",
            "received": "timestamp logged_at",
            "delay": "acct_delay_time",
        },
        not_a_sighting=("acct_status_type", "Accounting-O(?:n|ff)|Failed"),
        time_is_end=True,
        has_network_suffix=True,
    ),
    Layout(
        "FreeRADIUS authentication log",
        "packet_type logged_at",
        {"time": "logged_at"},
        not_a_sighting=("packet_type", ".*"),
    ),
    Layout(
        "OpenWISP RADIUS accounting",
        "calling_station_id start_time stop_time|session_time",
        {**_RADIUS, "time": "start_time", "end": "stop_time", "updated": "update_time"},
        trusts_dwell=True,
        has_network_suffix=True,
    ),
    Layout(
        "daloRADIUS accounting",
        "nas_hotspot|hotspot username start_time stop_time",
        {
            "device": "user_mac_address mac_address calling_station_id",
            "sensor": "nas_hotspot hotspot nas_ip_address",
            "sensor_alias": "nas_ip_address",
            "login": "username",
            "time": "start_time",
            "end": "stop_time",
            "dwell": "total_session_time_seconds total_session_time total_time",
        },
        trusts_dwell=True,
    ),
    Layout(
        "daloRADIUS online users",
        "user_mac_address start_time total_time",
        {
            "device": "user_mac_address",
            "sensor": "nas_mac_address nas_ip_address",
            "sensor_alias": "nas_ip_address",
            "login": "username",
            "time": "start_time",
            "dwell": "total_time",
        },
        has_network_suffix=True,
    ),
    Layout(
        "UniFi guest passes",
        "mac authorized_by start end",
        refusal="Its start and end bound a pass to use the Wi-Fi, not a stay. Export the sessions "
        "(stat/session) instead.",
    ),
    Layout(
        "UniFi clients",
        "mac ap_mac|sw_mac last_seen assoc_time|essid|is_wired|site_id",
        # first_seen is the first time ever, and rssi is decibels over the noise.
        {
            "device": "mac",
            "sensor": "ap_mac",
            "time": "last_seen",
            "login": "1x_identity",
            "rssi": "signal",
        },
        not_a_sighting=("is_wired", "true"),
    ),
    Layout(
        "UniFi sessions",
        "mac assoc_time duration",
        {"device": "mac", "sensor": "ap_mac", "time": "assoc_time", "dwell": "duration"},
        not_a_sighting=("is_wired", "true"),
        parts=("roaming_sessions", {"start_time": "assoc_time"}),
    ),
    Layout(
        "UniFi known clients",
        "mac first_seen last_seen is_wired",
        refusal="It says when each device was first and last seen, and not where it stayed. "
        "Export the sessions (stat/session) instead.",
    ),
    Layout(
        "Meraki clients",
        "mac|mac_address last_seen recent_device_name|recent_device_mac|connected_to",
        # firstSeen is the first time ever.
        {
            "device": "mac mac_address",
            "sensor": "recent_device_name connected_to recent_device_mac",
            "sensor_alias": "recent_device_mac",
            "time": "last_seen",
            "login": "user",
        },
        not_a_sighting=("recent_device_connection", "Wired"),
    ),
    Layout(
        "Cisco Prime client sessions",
        "client_mac_address association_time session_duration|map_location",
        # Device Name is the controller.
        {
            "device": "client_mac_address",
            "sensor": "ap_name ap_mac_address",
            "sensor_alias": "ap_mac_address",
            "time": "association_time",
            "end": "disassociation_time",
            "dwell": "session_duration",
            "login": "client_username",
            "rssi": "rssi_dbm rssi",
        },
    ),
    Layout(
        "Aruba AirWave client sessions",
        "mac_address|client_mac_address|client_mac connect_time|association_time "
        "ap_device|device_location|avg_signal_quality|connection_mode|aos_device_type|role",
        {
            "device": "mac_address client_mac_address client_mac",
            "sensor": "ap_name ap_device access_point ap device_name",
            "time": "connect_time association_time",
            "end": "disconnect_time disassociation_time",
            "dwell": "duration session_duration session_length",
            "login": "username client_username",
            "rssi": "avg_signal_dbm",
        },
    ),
    Layout(
        "Aruba Central clients",
        "macaddr last_connection_time",
        refusal="It says when each client joined, and not how long it stayed. Export a client "
        "session report, or RADIUS accounting, instead.",
    ),
    MIST_SESSIONS,
    Layout(
        "Omada past connections",
        "mac first_seen last_seen device_name duration association_time|download",
        # associationTime is how long joining took.
        {
            "device": "mac",
            "sensor": "device_name",
            "time": "first_seen",
            "end": "last_seen",
            "dwell": "duration",
        },
        not_a_sighting=("port", "[1-9][0-9]*"),
    ),
    Layout(
        "Omada clients",
        "mac ap_name|ap_mac last_seen signal_level|traffic_down|wireless",
        {
            "device": "mac",
            "sensor": "ap_name ap_mac",
            "sensor_alias": "ap_mac",
            "time": "last_seen",
            "rssi": "rssi",
        },
        not_a_sighting=("wireless", "false"),
    ),
    Layout(
        "airodump-ng stations",
        "station_mac first_time_seen last_time_seen",
        {
            "device": "station_mac",
            "time": "first_time_seen",
            "end": "last_time_seen",
            "rssi": "power",
        },
        is_of_clients=False,
        spills=True,
    ),
    Layout(
        "Minew gateway",
        "mac gateway.mac|gw timestamp|tm type",
        {"device": "mac", "sensor": "gateway.mac gw", "time": "timestamp tm", "rssi": "rssi"},
        is_of_clients=False,
        is_bluetooth=True,
        heading=("type", "Gateway"),
    ),
)
