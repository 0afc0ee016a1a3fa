module hello {
  requires org.cuttle;
}
