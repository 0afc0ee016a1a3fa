package org.cuttle.internal.diagnostics;

import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.stream.Stream;
import javax.management.Attribute;
import javax.management.AttributeList;
import javax.management.AttributeNotFoundException;
import javax.management.DynamicMBean;
import javax.management.JMException;
import javax.management.MBeanAttributeInfo;
import javax.management.MBeanInfo;
import javax.management.MBeanOperationInfo;
import javax.management.ObjectName;
import javax.management.ReflectionException;
import org.cuttle.internal.engine.Engine;
import org.cuttle.internal.runtime.MessengerContext;
import org.cuttle.internal.telemetry.Warning;
import org.cuttle.metrics.Counter;

/**
 * Shows a messenger over JMX, with an attribute for each {@link Counter} and a {@code dump}
 * operation. Any thread may call it.
 */
public final class CountersBean implements DynamicMBean {
  private final Engine engine;

  private CountersBean(Engine engine) {
    this.engine = engine;
  }

  /** Returns what unregisters it. Names need not be unique, so the instance is part of its name. */
  public static Runnable register(Engine engine) {
    MessengerContext context = engine.context();
    try {
      ObjectName name =
          new ObjectName(
              "org.cuttle:type=Messenger,name=%s,instance=%x"
                  .formatted(ObjectName.quote(context.settings().name), context.instance()));
      ManagementFactory.getPlatformMBeanServer().registerMBean(new CountersBean(engine), name);
      return () -> {
        try {
          ManagementFactory.getPlatformMBeanServer().unregisterMBean(name);
        } catch (JMException e) {
          context.warnings().warn(Warning.JMX, "Cannot unregister " + name, e);
        }
      };
    } catch (JMException e) {
      context.warnings().warn(Warning.JMX, "Cannot publish the counters over JMX", e);
      return () -> {};
    }
  }

  @Override
  public Object getAttribute(String name) throws AttributeNotFoundException {
    List<Attribute> found = getAttributes(new String[] {name}).asList();
    if (found.isEmpty()) {
      throw new AttributeNotFoundException(name);
    }
    return found.getFirst().getValue();
  }

  @Override
  public AttributeList getAttributes(String[] names) {
    AttributeList found = new AttributeList();
    engine
        .counters()
        .forEach(
            (counter, value) -> {
              if (List.of(names).contains(counter.name())) {
                found.add(new Attribute(counter.name(), value));
              }
            });
    return found;
  }

  @Override
  public void setAttribute(Attribute attribute) throws AttributeNotFoundException {
    throw new AttributeNotFoundException("Counters are read-only");
  }

  @Override
  public AttributeList setAttributes(AttributeList attributes) {
    return new AttributeList();
  }

  @Override
  public Object invoke(String operation, Object[] arguments, String[] signature)
      throws ReflectionException {
    if (!operation.equals("dump")) {
      throw new ReflectionException(new NoSuchMethodException(operation));
    }
    return Dump.of(engine);
  }

  @Override
  public MBeanInfo getMBeanInfo() {
    MBeanAttributeInfo[] attributes =
        Stream.of(Counter.values())
            .map(
                each ->
                    new MBeanAttributeInfo(each.name(), "long", each.name(), true, false, false))
            .toArray(MBeanAttributeInfo[]::new);
    MBeanOperationInfo[] operations = {
      new MBeanOperationInfo(
          "dump",
          "What each connection waits for",
          null,
          String.class.getName(),
          MBeanOperationInfo.INFO)
    };
    return new MBeanInfo(
        getClass().getName(), "A Cuttle messenger", attributes, null, operations, null);
  }
}
