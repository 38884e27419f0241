// Translates between the wire and libtorch's values.

#include "cgo/torch/values.h"

#include <ATen/ScalarOps.h>
#include <ATen/core/class_type.h>
#include <ATen/core/enum_type.h>
#include <ATen/core/jit_type.h>
#include <ATen/ops/empty.h>

#include <mutex>
#include <sstream>

namespace ndt {
namespace {

// The member of an Optional or Union that a value with this tag is meant as.
const c10::Type* member_for(const c10::Type* type, ndt_tag tag) {
  if (!type) return nullptr;
  if (const auto* optional = type->castRaw<c10::OptionalType>()) {
    return member_for(optional->getElementType().get(), tag);
  }
  if (type->kind() != c10::TypeKind::UnionType) return type;
  for (const auto& member : type->containedTypes()) {
    const auto kind = member->kind();
    if ((tag == NDT_LIST && kind == c10::TypeKind::ListType) ||
        (tag == NDT_TUPLE && kind == c10::TypeKind::TupleType) ||
        (tag == NDT_DICT && kind == c10::TypeKind::DictType) ||
        (tag >= NDT_INT && tag <= NDT_STRING && kind == c10::TypeKind::EnumType)) {
      return member.get();
    }
  }
  return nullptr;
}

c10::TypePtr contained(const c10::Type* type, size_t i) {
  return type && i < type->containedTypeSize() ? type->containedType(i) : nullptr;
}

c10::TypePtr or_any(c10::TypePtr type) { return type ? std::move(type) : c10::AnyType::get(); }

c10::TypePtr common_type(const Stack& items) {
  std::vector<c10::TypePtr> types;
  for (const auto& item : items) types.push_back(c10::unshapedType(item.type()));
  std::ostringstream why_not;
  return or_any(c10::unifyTypeList(types, why_not).value_or(nullptr));
}

// Gives each list and dict the type of its items, as Python does. isinstance looks only at that.
c10::IValue with_inferred_types(const c10::IValue& value) {
  if (value.isTuple()) {
    return c10::ivalue::Tuple::create(
        c10::fmap(value.toTupleRef().elements(), with_inferred_types));
  }
  if (value.isList()) {
    const Stack items = c10::fmap(value.toListRef(), with_inferred_types);
    c10::impl::GenericList list(common_type(items));
    for (const auto& item : items) list.push_back(item);
    return list;
  }
  if (!value.isGenericDict()) return value;
  Stack keys, items;
  for (const auto& entry : value.toGenericDict()) {
    keys.push_back(entry.key());
    items.push_back(with_inferred_types(entry.value()));
  }
  c10::impl::GenericDict dict(common_type(keys), common_type(items));
  for (size_t i = 0; i < keys.size(); ++i) dict.insert(keys[i], items[i]);
  return dict;
}

// An enum's member is known by its value, as it is in a result.
c10::IValue read_enum(Reader& in, const c10::Type& type) {
  const auto members = std::const_pointer_cast<c10::EnumType>(type.expect<c10::EnumType>());
  const auto given = read_value(in, nullptr);
  for (const auto& [name, value] : members->enumNamesValues()) {
    if (value == given) {
      return c10::IValue(c10::make_intrusive<c10::ivalue::EnumHolder>(members, name, value));
    }
  }
  TORCH_CHECK(false, "no member of ", type.annotation_str(), " has the value ", given);
}

// A number that stands for a tensor takes part in type promotion as a Python number does.
c10::IValue number(c10::IValue value, const c10::Type* expected) {
  if (!expected || expected->kind() != c10::TypeKind::TensorType) return value;
  return at::native::wrapped_scalar_tensor(value.toScalar());
}

c10::IValue read_list(Reader& in, const c10::Type* type) {
  const size_t size = in.header(NDT_LIST);
  const auto element = contained(type, 0);
  c10::impl::GenericList list(or_any(element));
  list.reserve(size);
  for (size_t i = 0; i < size; ++i) list.push_back(read_value(in, element.get()));
  return list;
}

c10::IValue read_tuple(Reader& in, const c10::Type* type) {
  Stack items(in.header(NDT_TUPLE));
  for (size_t i = 0; i < items.size(); ++i) items[i] = read_value(in, contained(type, i).get());
  if (const auto* tuple = type ? type->castRaw<c10::TupleType>() : nullptr;
      tuple && tuple->name()) {
    return c10::ivalue::Tuple::createNamed(
        std::move(items), std::const_pointer_cast<c10::TupleType>(type->cast<c10::TupleType>()));
  }
  return c10::ivalue::Tuple::create(std::move(items));
}

c10::IValue read_dict(Reader& in, const c10::Type* type) {
  const auto key_type = contained(type, 0), value_type = contained(type, 1);
  c10::impl::GenericDict dict(or_any(key_type), or_any(value_type));
  for (size_t left = in.header(NDT_DICT); left > 0; --left) {
    auto key = read_value(in, key_type.get());
    dict.insert(std::move(key), read_value(in, value_type.get()));
  }
  return dict;
}

// Returns a dense CPU tensor whose memory holds its values. That of a conjugate or negated view, or
// of a zero tensor, does not, even when it is contiguous.
at::Tensor materialise(at::Tensor tensor) {
  TORCH_CHECK(!tensor.is_nested(), "the result is a nested tensor; pad it to one shape");
  TORCH_CHECK(tensor.is_cpu(), "the result is on the device ", tensor.device(), ", not the CPU");
  if (tensor.layout() != c10::kStrided) tensor = tensor.to_dense();
  if (tensor.is_quantized()) tensor = tensor.dequantize();
  if (tensor._is_zerotensor()) return at::empty(tensor.sizes(), tensor.scalar_type()).zero_();
  if (tensor.is_conj() || tensor.is_neg()) return tensor.resolve_conj().resolve_neg();
  if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) return tensor.clone();
  return tensor;
}

// A tuple caches its type on first use, with no lock, and calls may return the same one.
c10::TupleTypePtr type_of(const c10::ivalue::Tuple& tuple) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return tuple.type();
}

void write_tuple(Writer& out, const c10::ivalue::Tuple& tuple) {
  const auto& items = tuple.elements();
  const auto type = type_of(tuple);
  const auto& fields = type->schema();
  out.header(fields ? NDT_RECORD : NDT_TUPLE, items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    if (fields) out.string(fields->arguments()[i].name());
    write_value(out, items[i]);
  }
}

// An instance of a TorchScript class, such as a dataclass, is written as a record of its fields.
bool is_plain_instance(const c10::IValue& value) {
  return value.isObject() && !value.isCustomClass() && !value.isModule();
}

void write_type(Writer& out, const c10::Type& type) {
  out.string(c10::typeKindToString(type.kind()));
  out.string(type.annotation_str());
  // A class may contain itself.
  const auto members = type.kind() == c10::TypeKind::ClassType ? c10::ArrayRef<c10::TypePtr>()
                                                               : type.containedTypes();
  const auto* tuple = type.castRaw<c10::TupleType>();
  out.header(NDT_LIST, members.size());
  for (size_t i = 0; i < members.size(); ++i) {
    out.string(tuple && tuple->schema() ? tuple->schema()->arguments()[i].name() : "");
    write_type(out, *members[i]);
  }
}

void write_parameters(Writer& out, c10::ArrayRef<c10::Argument> parameters) {
  out.header(NDT_LIST, parameters.size());
  for (const auto& parameter : parameters) {
    const auto* alias = parameter.alias_info();
    out.string(parameter.name());
    write_type(out, *parameter.real_type());
    out.integer(parameter.N().value_or(0));
    out.string(parameter.default_value() ? c10::str(*parameter.default_value()) : "");
    out.boolean(parameter.default_value().has_value());
    out.boolean(parameter.kwarg_only());
    out.boolean(alias != nullptr);
    out.boolean(alias && (alias->isWrite() || (!alias->containedTypes().empty() &&
                                               alias->containedTypes()[0].isWrite())));
  }
}

}  // namespace

at::Tensor read_tensor(Reader& in) {
  auto* impl = static_cast<c10::TensorImpl*>(in.handle(NDT_TENSOR));
  return at::Tensor(
      c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim_copy(impl));
}

c10::IValue read_value(Reader& in, const c10::Type* expected) {
  const ndt_tag tag = in.peek();
  if (tag == NDT_TENSOR) return read_tensor(in);
  if (expected && expected->kind() == c10::TypeKind::UnionType) {
    const Reader start = in;
    auto value = with_inferred_types(read_value(in, nullptr));
    if (value.type()->isSubtypeOf(*expected)) return value;
    in = start;
  }
  const c10::Type* type = member_for(expected, tag);
  if (type && type->kind() == c10::TypeKind::AnyType) {
    return with_inferred_types(read_value(in, nullptr));
  }
  if (type && type->kind() == c10::TypeKind::EnumType && tag != NDT_NONE) {
    return read_enum(in, *type);
  }
  switch (tag) {
    case NDT_NONE:
      in.header(tag);
      return {};
    case NDT_BOOL:
      return number(in.boolean(), type);
    case NDT_INT: {
      const bool is_unsigned = in.header(tag) == 1;
      const ndt_word bits = *in.words(1);
      return number(is_unsigned ? c10::IValue(bits) : c10::IValue(static_cast<int64_t>(bits)),
                    type);
    }
    case NDT_DOUBLE:
      return number(in.real(), type);
    case NDT_COMPLEX: {
      const ndt_word* parts = in.words(3) + 1;
      return number(
          c10::complex<double>(std::bit_cast<double>(parts[0]), std::bit_cast<double>(parts[1])),
          type);
    }
    case NDT_STRING:
      return in.string();
    case NDT_DEVICE:
      in.header(tag);
      return c10::Device(c10::kCPU);
    case NDT_OBJECT:
      return in.object<Opaque>()->value;
    case NDT_LIST:
      return read_list(in, type);
    case NDT_TUPLE:
      return read_tuple(in, type);
    case NDT_DICT:
      return read_dict(in, type);
    default:
      TORCH_CHECK(false, "ndtorch: wire tag ", int{tag}, " is not a value");
  }
}

c10::IValue read_argument(Reader& in, const c10::Argument& parameter) {
  if (!in.done()) {
    if (in.peek() != NDT_DEFAULT) return read_value(in, parameter.type().get());
    in.header(NDT_DEFAULT);
  }
  TORCH_CHECK(parameter.default_value(), "the argument ", parameter.name(), " is missing");
  return *parameter.default_value();
}

void write_plain_tensor(Writer& out, at::Tensor tensor) {
  c10::TensorImpl* impl = tensor.unsafeGetTensorImpl();
  const bool readable = impl->has_storage() && impl->is_contiguous();
  const auto sizes = impl->sizes();
  out.header(NDT_TENSOR, sizes.size());
  out.handle(
      c10::intrusive_ptr<c10::intrusive_ptr_target>::reclaim(tensor.unsafeReleaseTensorImpl()));
  out.word(static_cast<ndt_word>(impl->dtype().toScalarType()));
  out.word(readable ? reinterpret_cast<ndt_word>(impl->data()) : 0);
  for (const int64_t size : sizes) out.word(static_cast<ndt_word>(size));
}

void write_value(Writer& out, c10::IValue value) {
  if (value.isTensor()) {
    if (!value.toTensor().defined()) return out.header(NDT_NONE);
    return write_plain_tensor(out, materialise(std::move(value).toTensor()));
  }
  if (value.isNone()) return out.header(NDT_NONE);
  if (value.isBool()) return out.boolean(value.toBool());
  if (value.isInt()) return out.integer(value.toInt());
  if (value.isDouble()) return out.real(value.toDouble());
  if (value.isString()) return out.string(value.toStringRef());
  if (value.isDevice()) return out.string(value.toDevice().str());
  if (value.isEnum()) return write_value(out, value.toEnumHolder()->value());
  if (value.isTuple()) return write_tuple(out, value.toTupleRef());
  if (value.isComplexDouble()) {
    out.header(NDT_COMPLEX);
    out.word(std::bit_cast<ndt_word>(value.toComplexDouble().real()));
    out.word(std::bit_cast<ndt_word>(value.toComplexDouble().imag()));
  } else if (value.isUnsigned()) {
    out.header(NDT_INT, 1);
    out.word(value.toUInt());
  } else if (value.isList()) {
    out.header(NDT_LIST, value.toListRef().size());
    for (const auto& item : value.toListRef()) write_value(out, item);
  } else if (value.isGenericDict()) {
    const auto dict = value.toGenericDict();
    out.header(NDT_DICT, dict.size());
    for (const auto& entry : dict) {
      write_value(out, entry.key());
      write_value(out, entry.value());
    }
  } else if (is_plain_instance(value)) {
    const auto& object = value.toObjectRef();
    out.header(NDT_RECORD, object.slots().size());
    for (size_t i = 0; i < object.slots().size(); ++i) {
      out.string(object.type()->getAttributeName(i));
      write_value(out, object.getSlot(i));
    }
  } else {
    TORCH_CHECK(false, "the result holds a ", value.type()->repr_str(),
                ", which has no form in Go");
  }
}

void write_schema(Writer& out, const c10::FunctionSchema& schema, size_t skip) {
  out.string(c10::toString(schema));
  write_parameters(out, c10::ArrayRef(schema.arguments()).slice(skip));
  write_parameters(out, schema.returns());
}

}  // namespace ndt
