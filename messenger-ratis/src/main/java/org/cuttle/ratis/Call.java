package org.cuttle.ratis;

import java.net.ProtocolException;

/**
 * The Ratis operations that a request can ask for. An operation's number is sent as the message's
 * type, and the message's data is Ratis's own protobuf for that operation. Immutable.
 */
enum Call {
  REQUEST_VOTE(1),
  APPEND_ENTRIES(2),
  INSTALL_SNAPSHOT(3),
  START_LEADER_ELECTION(4),
  READ_INDEX(5),
  CLIENT(6),
  CLIENT_IN_ORDER(7),
  SET_CONFIGURATION(8),
  TRANSFER_LEADERSHIP(9),
  MANAGE_GROUP(10),
  LIST_GROUPS(11),
  DESCRIBE_GROUP(12),
  MANAGE_SNAPSHOT(13),
  MANAGE_ELECTION(14);

  final int type;

  Call(int type) {
    this.type = type;
  }

  static Call of(int type) throws ProtocolException {
    for (Call call : values()) {
      if (call.type == type) {
        return call;
      }
    }
    throw new ProtocolException("There is no call of type " + type);
  }
}
