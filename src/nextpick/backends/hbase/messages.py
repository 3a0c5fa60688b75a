"""The part of HBase's protocol that we speak. Only the numbers and types of fields have to match the server's."""

from types import SimpleNamespace

from nextpick.core.extras import needing_extra

with needing_extra("hbase", "Using HBase"):
    from google.protobuf import descriptor_pb2, message_factory, proto
    from google.protobuf.message import DecodeError

# A field is number:name:type, and * marks a repeated one. Enumerations are plain numbers on the wire.
_MESSAGES = {
    "Nothing": "",
    "User": "1:name:string",
    "Greeting": "1:user:User 2:service:string",
    "CallHeader": "1:id:uint32 3:method:string 4:has_body:bool 7:timeout_ms:uint32",
    "Failure": "1:kind:string 2:trace:string",
    "ReplyHeader": "1:id:uint32 2:failure:Failure",
    "Pair": "1:name:bytes 2:value:bytes",
    # Where things are.
    "Server": "1:host:string 2:port:uint32",
    "TableName": "1:namespace:bytes 2:name:bytes",
    "RegionInfo": "3:start:bytes 4:end:bytes 5:offline:bool 6:split:bool 7:replica:int32",
    "Location": "1:region:RegionInfo 2:server:Server",
    "MetaLocations": "1:locations:*Location",
    "ActiveMaster": "1:server:Server",
    "RegionName": "1:kind:uint32 2:name:bytes",
    # Rows.
    "Cell": "1:row:bytes 3:column:bytes 6:value:bytes",
    "Row": "1:cells:*Cell",
    "Get": "1:row:bytes",
    "Value": "1:column:bytes 2:value:bytes",
    "FamilyValues": "1:family:bytes 2:values:*Value",
    "Mutation": "1:row:bytes 2:kind:uint32 3:families:*FamilyValues",
    "Operand": "1:value:bytes",
    "BinaryComparator": "1:operand:Operand",
    "Comparator": "1:java_class:string 2:settings:BinaryComparator",
    "Condition": "1:row:bytes 2:family:bytes 3:column:bytes 4:relation:uint32 5:comparator:Comparator",
    "Action": "1:index:uint32 2:mutation:Mutation 3:get:Get",
    "RegionActions": "1:region:RegionName 2:atomic:bool 3:actions:*Action 4:condition:Condition",
    "Multi": "1:groups:*RegionActions",
    "Outcome": "1:index:uint32 2:row:Row 3:failure:Pair",
    "RegionOutcomes": "1:outcomes:*Outcome 2:failure:Pair 3:processed:bool",
    "MultiReply": "1:groups:*RegionOutcomes",
    "Range": "3:start:bytes 4:stop:bytes 10:most_bytes:uint64",
    "Scan": "1:region:RegionName 2:range:Range 4:rows:uint32 5:close:bool 11:limit:uint32",
    "ScanReply": "5:rows:*Row 8:more_in_region:bool",
    # Administration.
    "Family": "1:name:bytes 2:attributes:*Pair",
    "Schema": "1:table:TableName 3:families:*Family",
    "CreateTable": "1:schema:Schema",
    "OfTable": "1:table:TableName",
    "OfRegion": "1:region:RegionName",
    "Compact": "1:region:RegionName 2:major:bool",
    "AskRegion": "1:region:RegionName 2:of_compaction:bool",
    "RegionState": "2:compaction:uint32",
    "Files": "1:paths:*string",
    "Procedure": "1:id:uint64",
    "Cause": "1:kind:string 2:message:string",
    "ProcedureFailure": "2:cause:Cause",
    "ProcedureState": "1:state:uint32 5:failure:ProcedureFailure",
    "AskStatus": "1:parts:*uint32",
    "Version": "1:text:string",
    "Status": "1:version:Version 11:servers:*Server",
    "StatusReply": "1:status:Status",
    "Namespace": "1:name:string",
}


def _classes() -> SimpleNamespace:
    file, field = descriptor_pb2.FileDescriptorProto(name="hbase.proto"), descriptor_pb2.FieldDescriptorProto
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, field_name, kind in (each.split(":") for each in fields.split()):
            label = field.LABEL_REPEATED if kind.startswith("*") else field.LABEL_OPTIONAL
            added = message.field.add(name=field_name, number=int(number), label=label)
            if (kind := kind.lstrip("*")) in _MESSAGES:
                added.type, added.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                added.type = getattr(field, f"TYPE_{kind.upper()}")
    return SimpleNamespace(**message_factory.GetMessages([file]))


wire = _classes()
Garbled = DecodeError
read_message, write_message = proto.parse_length_prefixed, proto.serialize_length_prefixed
