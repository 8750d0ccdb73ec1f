# The fields of a Sparkplug B payload that the filters read, under their numbers in that standard. Those that are left
# out, such as data sets and templates, pass through unchanged.
apiVersion: sluicegate.io/v1
kind: MessageSchema
metadata:
  name: sparkplug
spec:
  format: Protobuf
  definition: |
    syntax = "proto2";
    package sparkplug;

    message Payload {
      optional uint64 timestamp = 1;
      repeated Metric metrics = 2;
      optional uint64 seq = 3;
    }

    message Metric {
      optional string name = 1;
      optional uint64 alias = 2;
      optional uint64 timestamp = 3;
      optional uint32 datatype = 4;
      oneof value {
        uint32 int_value = 10;
        uint64 long_value = 11;
        float float_value = 12;
        double double_value = 13;
        bool boolean_value = 14;
        string string_value = 15;
      }
    }
