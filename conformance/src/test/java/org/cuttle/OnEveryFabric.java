package org.cuttle;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** Runs a class of tests, unchanged, on each of the fabrics that {@link Fabric#all} chooses. */
@Retention(RetentionPolicy.RUNTIME)
@ParameterizedClass(name = "{0}")
@MethodSource("org.cuttle.Fabric#all")
@Tag("verbs")
@Tag("every-fabric")
@interface OnEveryFabric {}
