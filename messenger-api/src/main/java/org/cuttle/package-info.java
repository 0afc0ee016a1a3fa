/**
 * The messenger's API, for sending messages and requests between processes over TCP, RDMA or shared
 * memory.
 *
 * <h2>The main types</h2>
 *
 * <ul>
 *   <li>A {@link org.cuttle.Messenger} is one endpoint, with its threads and its memory. Most
 *       processes need one. A {@link org.cuttle.MessengerBuilder} configures and starts it.
 *   <li>A {@link org.cuttle.Connection} is the handle on one peer. Its {@code send} methods send a
 *       message one way, and its {@code request} methods get a reply. Its {@link org.cuttle.Policy}
 *       says what happens when the network or the peer fails.
 *   <li>An {@link org.cuttle.Envelope} describes a message to send. A message has a <i>type</i>,
 *       which is a number of your choice, a small <i>front</i> for your own header, and
 *       <i>data</i>.
 *   <li>Your {@link org.cuttle.Dispatcher} gets each {@link org.cuttle.Message} that arrives, and
 *       reads its front and its data as {@link org.cuttle.Payload}s. A message is valid only during
 *       the callback. To keep it longer, turn it into a {@link org.cuttle.RetainedMessage}, which
 *       you must close.
 *   <li>A {@link org.cuttle.SendResult} says whether a message was queued, and a {@link
 *       org.cuttle.Fate} says what became of it later. A {@link org.cuttle.FailureKind} says why a
 *       request failed.
 * </ul>
 *
 * <h2>For particular tasks</h2>
 *
 * <ul>
 *   <li>To send many messages within one call, open a {@link org.cuttle.MessageStream}.
 *   <li>To wait for the first few replies to several requests, use a {@link org.cuttle.Quorum}.
 *   <li>To avoid copies of large data, send it from a {@link org.cuttle.DataBuffer}, and choose
 *       where it is received with a {@link org.cuttle.Placement}.
 *   <li>To let a peer read or write your memory without calling a handler, publish {@link
 *       org.cuttle.RegisteredMemory}.
 *   <li>To multicast unreliable datagrams, join a {@link org.cuttle.Group}.
 *   <li>To secure connections, see {@link org.cuttle.Tls}, {@link org.cuttle.Authenticator} and
 *       {@link org.cuttle.Gate}.
 *   <li>To test a handler, use a {@link org.cuttle.TestPeer}. To check a machine, ask the {@link
 *       org.cuttle.Doctor}.
 * </ul>
 *
 * <h2>Terms</h2>
 *
 * <ul>
 *   <li>A <i>worker</i> is one of a messenger's event-loop threads. Each connection is served by
 *       one worker. Callbacks run on that worker by default, and code that runs on a worker must
 *       not block.
 *   <li>A <i>link</i> is one socket, RDMA queue pair, or pair of rings in shared memory.
 *   <li>A <i>session</i> is the state that the two ends of a connection keep. A <i>lossless</i>
 *       session outlives a broken link, and <i>resumes</i> on a new link with no message lost or
 *       repeated. A <i>lossy</i> session ends with its link.
 *   <li>A send is <i>pushed back</i> when there is no room for the message. Nothing is sent, and
 *       you may try again later.
 *   <li>Received data <i>lands</i> in the memory that it is written to on arrival.
 *   <li>A <i>chunk</i> is one of the fixed-size buffers that links send from and receive into. It
 *       has 16 KiB by default. A {@link org.cuttle.memory.Cluster} is a pool of chunks.
 *   <li>The <i>depth</i> of a request is the number of calls that lie above it in a chain. A
 *       request of your own has depth 0, and one that a handler makes is one deeper than the
 *       message that it is handling.
 * </ul>
 */
@NullMarked
package org.cuttle;

import org.jspecify.annotations.NullMarked;
