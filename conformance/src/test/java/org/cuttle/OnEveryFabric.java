package org.cuttle;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** Runs a class of tests, unchanged, on each fabric that this machine has. */
@Retention(RetentionPolicy.RUNTIME)
@ParameterizedClass(name = "{0}")
@MethodSource("org.cuttle.Fabric#all")
@Tag("verbs")
@Tag("every-fabric")
@interface OnEveryFabric {}
